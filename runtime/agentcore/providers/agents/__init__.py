"""One module per agent that code refers to. Synthesis grants the models of all it finds here."""
