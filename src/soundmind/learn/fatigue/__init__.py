"""The learner of `fatigue-crbm`, its stages, and its study of regions and features."""
