"""Eight doubles at a time: the type, and the functions and linear algebra written on it."""
