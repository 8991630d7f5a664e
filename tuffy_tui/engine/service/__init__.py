"""The per-user service that holds the loaded models and the model lock for all of Tuffy's processes."""
