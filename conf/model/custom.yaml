# A model with no config of its own: add model._target_=module.Class, or for a registered one
# model.name=NAME.
defaults:
  - _self_
  - layer: null

name: null
