-- Parts are stored only where they hold more than the text, or where the text needs other escapes than these.
ifNull(parts, concat(
    '[{"type":"text","content":"',
    replaceAll(replaceAll(replaceAll(ifNull(text, ''), '\\', '\\\\'), '"', '\\"'), '\n', '\\n'),
    '"}]'
)) AS out_parts,
$preview(text) AS text_preview,
$size(text) AS text_bytes,
-- A row from format 1 has neither of these two.
ifNull(parts_preview, out_parts) AS out_parts_preview,
if(parts_bytes = 0, $size(out_parts), parts_bytes) AS out_parts_bytes
