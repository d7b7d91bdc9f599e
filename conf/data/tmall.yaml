# Tmall, IJCAI-15 competition.
source: benchmark
name: tmall
root: ${oc.env:SESSGNN_DATA,null}
min_prefix: 1
url: https://raw.githubusercontent.com/CCIIPLab/GCE-GNN/212575302e42d64b8cf0b9ffe1b71b0db398d5be/datasets/Tmall
train_sha256: "40219a3222bc575e7061bd665c6dcaa4af3c37a8f8975868689ae0375b765d9c"
test_sha256: "7813a743324943488c37efa35b511ec649dfcd7697f28f33dcb3d18420d3da5d"
