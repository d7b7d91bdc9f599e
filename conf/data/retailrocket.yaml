# Retailrocket. The papers use only prefixes of two clicks or more.
source: benchmark
name: retailrocket
root: ${oc.env:SESSGNN_DATA,null}
min_prefix: 2
url: https://raw.githubusercontent.com/sessionRec/MTD/76502cb9a4fc9a5656d948e5bb827710d0a4726b/datasets/retailrocket
train_sha256: "dcb31faa5037c527b516b4d8e3aa6d81b81549e45f4ead3b02ca99c6ecd67181"
test_sha256: "16b3c3e6fed4868192ab8eddcf6d4b3545ce3cd3906ab7012e2e5aea35617be5"
item_features: null # It has none.
