# Tmall, IJCAI-15 competition.
source: benchmark
name: tmall
root: ${oc.env:SESSGNN_DATA,null}
min_prefix: 1
url: https://raw.githubusercontent.com/CCIIPLab/GCE-GNN/212575302e42d64b8cf0b9ffe1b71b0db398d5be/datasets/Tmall
train_sha256: "40219a3222bc575e7061bd665c6dcaa4af3c37a8f8975868689ae0375b765d9c"
test_sha256: "7813a743324943488c37efa35b511ec649dfcd7697f28f33dcb3d18420d3da5d"
item_features: null # Or [category].
category_url: https://raw.githubusercontent.com/yangbo1973/CM-HGNN/90aae141b57c493201d83ae32f0ddd22fb51471a/datasets/Tmall
category_sha256: "8bb2f09d1b3bc81a64cb610eb10dfd030398bc3228266ddd2f6a685d41cba3e0"
