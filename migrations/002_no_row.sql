ALTER TABLE preheat.lists
    ADD COLUMN no_row text,
    ADD CONSTRAINT no_row_is_marker_or_absent CHECK (lower(no_row) IN ('marker', 'absent')),
    ADD CONSTRAINT raw_format_has_no_marker CHECK (format !~* '^\s*raw\s*$' OR lower(no_row) <> 'marker');

-- An edit that also fires count_revision counts once: both add 1 to the old row's revision.
CREATE TRIGGER count_no_row_revision BEFORE UPDATE ON preheat.lists FOR EACH ROW
    WHEN (lower(OLD.no_row) IS DISTINCT FROM lower(NEW.no_row))
    EXECUTE FUNCTION preheat.count_revision();
