# A model from another package: model=custom model.name=NAME, and +model.KEY=VALUE for the rest.
name: ???
