"""The named models, each a front end and a learner."""
