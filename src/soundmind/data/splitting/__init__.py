"""Groups, and folds that keep each on one side."""
