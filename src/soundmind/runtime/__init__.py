"""The model file, and predicting from it. Neither torch nor scikit-learn is needed."""
