"""Small programs that each do some trivial steps with one tool, in the current folder, and print the seconds taken.

Their arguments are the shape, `map` or `chain`, and the number of steps. Start-up is left out of the time.
"""
