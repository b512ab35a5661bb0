"""Networks that load published weights, and the frozen encoders made of them."""
