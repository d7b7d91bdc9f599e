# The #nowplaying music listening log.
source: benchmark
name: nowplaying
root: ${oc.env:SESSGNN_DATA,null}
min_prefix: 1
url: https://raw.githubusercontent.com/CCIIPLab/GCE-GNN/212575302e42d64b8cf0b9ffe1b71b0db398d5be/datasets/Nowplaying
train_sha256: "963019b0853b49273f81ba591b30be600194f74f71f11e8fc4cf549591416052"
test_sha256: "2c51533a05683877c7e696506a410f13216d93886466fd83c3153166829bfcb9"
item_features: null # Or [category].
category_url: https://raw.githubusercontent.com/yangbo1973/CM-HGNN/90aae141b57c493201d83ae32f0ddd22fb51471a/datasets/Nowplaying
category_sha256: "d0afd5959e4cb0e60d5fba3ba10dec418acef33f94cba09a946134a65c807372"
