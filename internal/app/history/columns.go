package history

import (
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// column ties a field of the row R to its forms in Arrow and in CSV. Its functions are only given builders and
// arrays of its own type.
type column[R any] struct {
	field arrow.Field
	write func(array.Builder, *R)
	// read is not called for a null.
	read func(arrow.Array, int, *R)
	cell func(*R) string
}

func timeColumn[R any](name string, of func(*R) *time.Time) column[R] {
	return column[R]{
		field: arrow.Field{Name: name, Type: &arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "UTC"}},
		write: func(b array.Builder, row *R) {
			b.(*array.TimestampBuilder).Append(arrow.Timestamp(of(row).UnixMilli()))
		},
		read: func(a arrow.Array, n int, row *R) { *of(row) = time.UnixMilli(int64(a.(*array.Timestamp).Value(n))) },
		cell: func(row *R) string { return of(row).UTC().Format("2006-01-02T15:04:05.000Z") },
	}
}

// optionalTimeColumn stores the zero time as null.
func optionalTimeColumn[R any](name string, of func(*R) *time.Time) column[R] {
	given := timeColumn(name, of)
	c := given
	c.field.Nullable = true
	c.write = func(b array.Builder, row *R) {
		if of(row).IsZero() {
			b.AppendNull()
		} else {
			given.write(b, row)
		}
	}
	c.cell = func(row *R) string {
		if of(row).IsZero() {
			return ""
		}
		return given.cell(row)
	}
	return c
}

// textColumn stores an empty string as null.
func textColumn[R any](name string, of func(*R) *string) column[R] {
	return column[R]{
		field: arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true},
		write: func(b array.Builder, row *R) {
			if value := *of(row); value == "" {
				b.AppendNull()
			} else {
				b.(*array.StringBuilder).Append(strings.ToValidUTF8(value, "\uFFFD"))
			}
		},
		read: func(a arrow.Array, n int, row *R) { *of(row) = a.(*array.String).Value(n) },
		cell: func(row *R) string { return escapeFormula(*of(row)) },
	}
}

// escapeFormula keeps a spreadsheet from taking text for a formula.
func escapeFormula(text string) string {
	if trimmed := strings.TrimLeft(text, " "); trimmed != "" && strings.IndexByte("=+-@\t\r\n", trimmed[0]) >= 0 {
		return "'" + text
	}
	return text
}

func intColumn[R any, N int | int64](name string, of func(*R) *N) column[R] {
	return column[R]{
		field: arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64},
		write: func(b array.Builder, row *R) { b.(*array.Int64Builder).Append(int64(*of(row))) },
		read:  func(a arrow.Array, n int, row *R) { *of(row) = N(a.(*array.Int64).Value(n)) },
		cell:  func(row *R) string { return strconv.FormatInt(int64(*of(row)), 10) },
	}
}

func optionalIntColumn[R any](name string, of func(*R) **int) column[R] {
	return column[R]{
		field: arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		write: func(b array.Builder, row *R) {
			if value := *of(row); value == nil {
				b.AppendNull()
			} else {
				b.(*array.Int64Builder).Append(int64(*value))
			}
		},
		read: func(a arrow.Array, n int, row *R) { *of(row) = new(int(a.(*array.Int64).Value(n))) },
		cell: func(row *R) string {
			if value := *of(row); value != nil {
				return strconv.Itoa(*value)
			}
			return ""
		},
	}
}

func floatColumn[R any](name string, of func(*R) *float64) column[R] {
	return column[R]{
		field: arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Float64},
		write: func(b array.Builder, row *R) { b.(*array.Float64Builder).Append(*of(row)) },
		read:  func(a arrow.Array, n int, row *R) { *of(row) = a.(*array.Float64).Value(n) },
		cell:  func(row *R) string { return strconv.FormatFloat(*of(row), 'f', -1, 64) },
	}
}
