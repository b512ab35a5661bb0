"""The scikit-learn estimators that `soundmind.learn` offers."""
