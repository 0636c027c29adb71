"""Which words tell two sides apart: a BERT side classifier, and Integrated Gradients."""
