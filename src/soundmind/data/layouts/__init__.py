"""Public data sets and standards, recognised as they are downloaded."""
