"""Networks that start from published weights and are trained further."""
