# YOOCHOOSE, RecSys Challenge 2015: the latest 1/64 of its training examples.
source: benchmark
name: yoochoose1_64
root: ${oc.env:SESSGNN_DATA,null}
min_prefix: 1
url: https://raw.githubusercontent.com/YuhanZhen/WSDM23-DGNNs--for-Session-based-Recommendation/a1f246cc2e4914582829fdb15b89b6c0bdbadd81/datasets/yoochoose1_64
train_sha256: "41408f34a4dcfcd406e034fa14e4b2b583d66fedb1b85d1257645797b94988ae"
test_sha256: "3006ec5cb4b695261efd7b2c5780586b0a5e95e948013e356de8fe45188b6375"
item_features: null # It has none.
