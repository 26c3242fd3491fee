"""From a few recordings to a recogniser, with advice on those recordings."""
