//! Rows as JSON arrays, which each database writes and reads by itself. Bytes are in hex, and times in UTC.

/// In each text, `{}` stands for what it works on.
#[derive(Debug)]
pub(crate) struct JsonRows {
    /// Lists the name and the type of each column of the table `$1`.
    pub columns: &'static str,
    /// Makes the text of an array from a list of expressions.
    pub array: &'static str,
    /// Gives each item of the array `$1` as a row with the column `value`.
    pub items: &'static str,
    pub types: &'static [JsonType],
}

#[derive(Debug)]
pub(crate) struct JsonType {
    /// As [`JsonRows::columns`] gives it.
    pub name: &'static str,
    /// Makes an array's item from a column.
    pub write: &'static str,
    /// Makes the column's value from that item.
    pub read: &'static str,
}

pub(super) static SQLITE: JsonRows = JsonRows {
    columns: "SELECT name, lower(type) FROM pragma_table_info($1) ORDER BY cid",
    array: "json_array({})",
    items: "json_each($1)",
    types: &[
        JsonType { name: "bigint", write: "{}", read: "{}" },
        JsonType { name: "integer", write: "{}", read: "{}" },
        JsonType { name: "text", write: "{}", read: "{}" },
        JsonType { name: "blob", write: "iif({} IS NULL, NULL, lower(hex({})))", read: "unhex({})" },
    ],
};

#[cfg(feature = "postgres")]
pub(super) static POSTGRES: JsonRows = JsonRows {
    columns: "SELECT attname::TEXT, format_type(atttypid, NULL) FROM pg_attribute
        WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
    array: "json_build_array({})::TEXT",
    items: "jsonb_array_elements($1::JSONB)",
    types: &[
        JsonType { name: "bigint", write: "{}", read: "({})::BIGINT" },
        JsonType { name: "text", write: "{}", read: "{}" },
        JsonType { name: "bytea", write: "encode({}, 'hex')", read: "decode({}, 'hex')" },
        JsonType {
            name: "timestamp with time zone",
            write: r#"to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US"Z"')"#,
            read: "({})::TIMESTAMPTZ",
        },
    ],
};
