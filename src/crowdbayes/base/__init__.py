"""What every kind of answer is built on, and all that the rest of the package knows of one."""
