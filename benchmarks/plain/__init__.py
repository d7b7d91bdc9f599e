"""The models as a competent user would first write them: the speed baseline, and the tests'
independent reference. Nothing here imports ``sessgnn``, and nothing is slowed on purpose."""
