"""A campaign that takes answers all day: one writer, with refits and reports beside it."""
