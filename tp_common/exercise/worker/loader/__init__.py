"""Load an answer: parse it, keep the statements that its tasks depend on, and execute them."""
