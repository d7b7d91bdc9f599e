# A contrast between two augmented encodings of each session, for any neural model.
sessions: 128
contrastive:
  _target_: sessgnn.losses.ContrastiveLoss
  weight: 0.1
  augmentations:
    - _target_: sessgnn.transforms.CropClicks
    - _target_: sessgnn.transforms.MaskClicks
    - _target_: sessgnn.transforms.ReorderClicks
