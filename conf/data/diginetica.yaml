# DIGINETICA, CIKM Cup 2016.
source: benchmark
name: diginetica
root: ${oc.env:SESSGNN_DATA,null}
min_prefix: 1
url: https://raw.githubusercontent.com/CCIIPLab/GCE-GNN/212575302e42d64b8cf0b9ffe1b71b0db398d5be/datasets/diginetica
train_sha256: "55694865221c682aaa9df6cd5a4ddccff5de902334df5605c5767ee464e11365"
test_sha256: "b2b81f9cb22feb2174feeb3e678b9de5e41ff1653bf23cdaf9046e5404f002ff"
item_features: null # Or [category].
category_url: https://raw.githubusercontent.com/yangbo1973/CM-HGNN/90aae141b57c493201d83ae32f0ddd22fb51471a/datasets/diginetica
category_sha256: "b070892cd70cbce3e1ca934d52f321bf841f955221cb0c77f6ceb78444db4e7c"
