-- Puts fragments back into a template, from the array that is named after it.
arrayStringConcat(arrayMap(
    (piece, fragment) -> concat(piece, fragment),
    splitByChar('\x01', $argument_template),
    arrayResize($argument_fragments, length(splitByChar('\x01', $argument_template)), '')
))
