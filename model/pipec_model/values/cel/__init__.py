"""CEL expressions: their functions, checker and evaluator."""
