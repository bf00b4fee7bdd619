-- For servers that have no DateTime64.
toFixedString(concat(
    toString(toDateTime(intDiv($argument, 1000000)), 'UTC'), '.', substring(toString($argument % 1000000 + 1000000), 2, 6)
), 26)
