"""Values: their schemas, their spoken forms and their storage."""
