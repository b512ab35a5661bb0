"""The five published systems. Each folder holds a recipe, its network and its learner."""
