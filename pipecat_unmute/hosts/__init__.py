"""One adapter for each framework. An adapter reports what happens, and holds no rules."""
