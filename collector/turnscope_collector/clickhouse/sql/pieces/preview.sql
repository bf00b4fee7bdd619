substringUTF8($argument, 1, 1000)
