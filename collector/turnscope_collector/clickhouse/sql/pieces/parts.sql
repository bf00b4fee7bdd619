-- Parts are stored only where they hold more than the text, or where the text needs other escapes than these.
ifNull(parts, concat(
    '[{"type":"text","content":"',
    replaceAll(replaceAll(replaceAll(ifNull(text, ''), '\\', '\\\\'), '"', '\\"'), '\n', '\\n'),
    '"}]'
)) AS out_parts
