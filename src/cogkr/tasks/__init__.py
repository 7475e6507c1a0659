"""The jobs that users ask of a trained model, written once against the model interface."""
