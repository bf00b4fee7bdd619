toInt64(length($argument))
