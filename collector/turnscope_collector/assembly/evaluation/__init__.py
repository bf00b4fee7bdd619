"""Sets a trace's judges apart from the turns that they judge, and gives each score and each case its turn."""
