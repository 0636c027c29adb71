"""Fine-tuning and evaluation of the regard model. Nothing that serves imports this."""
