-- A template as valid JSON, with null for each value that was cut out: a string, a string of items, or any other.
replaceRegexpAll($argument_template, '"\x01"|"\\[\x01[\x01, ]*\\]"|\x01', 'null')
