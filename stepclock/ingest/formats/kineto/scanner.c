/* Scans the events of a torch.profiler trace, several times faster than a JSON parser builds them.
 *
 * A job repeats itself, so most events differ from an earlier one only in a few numbers. The scanner checks that an
 * event is valid JSON and lifts those numbers out of it into a row. What is left, with 0 in their places, is the
 * event's template, and each distinct template is kept once:
 *
 *     {"name": "aten::mm", "ts": 12.5, "args": {"Ev Idx": 7}}    row: ts 12500, counter b 7
 *     {"name": "aten::mm", "ts": 0, "args": {"Ev Idx": 0}}       template
 *
 * Events also come in the same order as before. So it first compares the text with the template that came next last
 * time, and parses the event only if they differ.
 *
 * It knows nothing of what events mean: the SQL that could read whole events reads the templates. A number that
 * is not plain stays in its template, and an event that is odd is its own template. Before anything that is not
 * valid it stops, and pieces.py repairs or refuses that.
 *
 * The bytes are untrusted. Every text ends in a NUL, which no loop passes, and every write is checked against a
 * capacity. The caller owns all memory: see scanner.py.
 */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Renamed, here and in library.py, with each change that Python must follow. An older build is then left unused. */
const bool scanner_interface_3 = true;

#define MAX_DEPTH 32
#define MAX_PROBES 64 /* so that templates which were made to collide cost no more than distinct ones */

/* The columns of a row. Times are in nanoseconds, and what was not lifted is 0. */
enum { TS, DUR, PID, TID, COUNTER_A, COUNTER_B, COUNTER_C, COUNTER_D, TEMPLATE, COLUMNS };

typedef struct {
    int32_t start, size; /* in the chunk's text, without its comma */
    int32_t last_row;    /* that filled it */
    int32_t hole_count;
    struct { int32_t offset, column; } holes[TEMPLATE]; /* each 0 that stands for a lifted number */
} Template;

const int64_t template_bytes = sizeof(Template); /* for the caller to allocate them */

typedef struct {
    int64_t row_capacity, text_capacity, slot_count; /* each below 2^31. Of slots: a power of two, above the rows */
    int64_t row_count, text_size, template_count;
    int64_t like_row;    /* the earlier row that the next event is expected to be like */
    int64_t unwritten;   /* a bit for each column that nobody will read. Never that of TEMPLATE */
    int64_t *rows;       /* COLUMNS columns of row_capacity */
    uint8_t *text;       /* the templates, each followed by a comma */
    Template *templates; /* row_capacity */
    int32_t *slots;      /* a hash table of templates, as their number plus 1; zeros at first */
} Chunk;

typedef struct {
    const char *name;
    size_t size;
    int column;
} Key;

#define KEY(name, column) {name, sizeof(name) - 1, column}
static const Key EVENT_KEYS[] = {
    KEY("ts", TS), KEY("dur", DUR), KEY("pid", PID), KEY("tid", TID), KEY("id", COUNTER_C), {0},
};
/* templates.sql and lifting.py list these too. Keys that share a counter do not meet in an ordinary event. */
static const Key ARGS_KEYS[] = {
    KEY("External id", COUNTER_A), KEY("external id", COUNTER_A), KEY("Python parent id", COUNTER_A),
    KEY("Ev Idx", COUNTER_B), KEY("Profiler Event Index", COUNTER_B),
    KEY("correlation", COUNTER_C), KEY("Sequence number", COUNTER_C), KEY("Python id", COUNTER_C),
    KEY("Record function id", COUNTER_D), {0},
};

typedef const uint8_t *Cursor; /* a function that takes one returns it moved on, or NULL if the text is not valid */

typedef struct {
    int64_t row[COLUMNS];
    struct { Cursor from, to; int column; } holes[TEMPLATE]; /* the lifted numbers, in the order of the text */
    int hole_count;
    bool has_key[COLUMNS], has_args;
    bool is_odd; /* whether SQL could take a hole for something else: a key repeats, is escaped, or lies deeper */
    Cursor end;  /* of the whole text */
} Event;

static bool is_digit(uint8_t c) { return c >= '0' && c <= '9'; }
static bool is_hex(uint8_t c) { return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f'); }

static inline Cursor skip_space(Cursor p) {
    while (*p <= ' ' && (*p == ' ' || *p == '\n' || *p == '\r' || *p == '\t')) p++;
    return p;
}

static Cursor skip_digits(Cursor p) {
    if (!is_digit(*p)) return NULL;
    while (is_digit(*p)) p++;
    return p;
}

static Cursor skip_number(Cursor p) {
    p += *p == '-';
    p = *p == '0' ? p + 1 : skip_digits(p);
    if (p && *p == '.') p = skip_digits(p + 1);
    if (p && (*p == 'e' || *p == 'E')) p = skip_digits(p + 1 + (p[1] == '+' || p[1] == '-'));
    return p;
}

static Cursor skip_word(Cursor p, const char *word) {
    while (*word)
        if (*p++ != (uint8_t)*word++) return NULL;
    return p;
}

/* From the backslash. Surrogates are left to Python, which tells a pair from half of one. */
static Cursor skip_escape(Cursor p) {
    if (p[1] != 'u') return p[1] && strchr("\"\\/bfnrt", p[1]) ? p + 2 : NULL;
    if (!(is_hex(p[2]) && is_hex(p[3]) && is_hex(p[4]) && is_hex(p[5]))) return NULL;
    return (p[2] | 0x20) == 'd' && p[3] >= '8' ? NULL : p + 6;
}

/* One character beyond ASCII, by table 3-7 of the Unicode standard. */
static Cursor skip_utf8(Cursor p) {
    if (*p < 0xC2 || *p > 0xF4) return NULL;
    int size = *p < 0xE0 ? 2 : *p < 0xF0 ? 3 : 4;
    uint8_t low = *p == 0xE0 ? 0xA0 : *p == 0xF0 ? 0x90 : 0x80, high = *p == 0xED ? 0x9F : *p == 0xF4 ? 0x8F : 0xBF;
    for (int i = 1; i < size; i++, low = 0x80, high = 0xBF)
        if (p[i] < low || p[i] > high) return NULL;
    return p + size;
}

static inline bool is_plain(uint8_t c) { return c >= ' ' && c < 0x80 && c != '"' && c != '\\'; }

/* Whether eight bytes are all plain. A subtraction sets the top bit of a byte that was below what it takes away. */
static inline bool are_plain(Cursor p) {
    const uint64_t each = 0x0101010101010101;
    uint64_t bytes;
    memcpy(&bytes, p, 8);
    uint64_t quotes = (bytes ^ each * '"') - each, backslashes = (bytes ^ each * '\\') - each;
    return !((bytes | (bytes - each * ' ') | quotes | backslashes) & each * 0x80);
}

/* From the opening quote. */
static inline Cursor skip_string(Cursor p, Cursor end, bool *has_escape) {
    for (p++; p;) {
        while (end - p >= 8 && are_plain(p)) p += 8;
        while (is_plain(*p)) p++;
        if (*p == '"') return p + 1;
        *has_escape |= *p == '\\';
        p = *p == '\\' ? skip_escape(p) : skip_utf8(p);
    }
    return NULL;
}

/* The next three read a number that is valid and plain, and else return NULL. An exponent is left unread. */
static inline Cursor read_digits(Cursor p, int64_t *value) {
    Cursor first = p;
    int64_t sum = 0;
    for (; is_digit(*p) && p - first < 18; p++) sum = sum * 10 + (*p - '0');
    *value = sum;
    return p == first || is_digit(*p) || (*first == '0' && p - first > 1) ? NULL : p;
}

static inline Cursor read_microseconds(Cursor p, int64_t below_us, int64_t *ns) {
    int64_t value;
    if (!(p = read_digits(p, &value)) || value >= below_us || (*p == '.' && !is_digit(*++p))) return NULL;
    for (int i = 0; i < 3; i++) value = value * 10 + (is_digit(*p) ? *p++ - '0' : 0);
    int hundredths = 0; /* of a nanosecond */
    for (int i = 0; i < 2; i++) hundredths = hundredths * 10 + (is_digit(*p) ? *p++ - '0' : 0);
    while (is_digit(*p)) p++;
    *ns = value + (hundredths >= 50);
    return hundredths == 49 || hundredths == 50 ? NULL : p; /* how a tie rounds is for SQL to say */
}

static inline Cursor read_number(Cursor p, int column, int64_t *value) {
    if (column == TS) return read_microseconds(p, 9000000000000000, value); /* until the year 2255 */
    if (column == DUR) return read_microseconds(p, 1000000000, value);      /* while a double is exact */
    if (*p != '-') return read_digits(p, value);
    p = read_digits(p + 1, value);
    return (*value = -*value) ? p : NULL;
}

/* `from` to `to` is a valid value, whose key has that column. */
static void lift(Event *event, int column, Cursor from, Cursor to) {
    event->is_odd |= event->has_key[column];
    event->has_key[column] = true;
    int64_t value;
    if (event->is_odd || read_number(from, column, &value) != to) return;
    event->row[column] = value;
    event->holes[event->hole_count].from = from;
    event->holes[event->hole_count].to = to;
    event->holes[event->hole_count++].column = column;
}

static const Key *find_key(const Key *keys, Cursor name, size_t size) {
    for (; keys && keys->name; keys++)
        if (keys->size == size && keys->name[0] == name[0] && !memcmp(keys->name, name, size)) return keys;
    return NULL;
}

static Cursor scan_value(Event *event, Cursor p, int depth);

/* From the brace. `keys` are those whose numbers are lifted at this depth. */
static Cursor scan_object(Event *event, Cursor p, int depth, const Key *keys) {
    if (*(p = skip_space(p + 1)) == '}') return p + 1;
    for (;; p = skip_space(p + 1)) {
        Cursor name = p + 1;
        if (*p != '"' || !(p = skip_string(p, event->end, &event->is_odd))) return NULL;
        size_t size = (size_t)(p - 1 - name);
        if (*(p = skip_space(p)) != ':') return NULL;
        Cursor value = skip_space(p + 1);
        bool is_args = depth == 0 && size == 4 && !memcmp(name, "args", 4);
        event->is_odd |= is_args && event->has_args;
        event->has_args |= is_args;
        p = is_args && *value == '{' ? scan_object(event, value, 1, ARGS_KEYS) : scan_value(event, value, depth + 1);
        if (!p) return NULL;
        const Key *key = find_key(keys ? keys : ARGS_KEYS, name, size);
        if (key && keys) lift(event, key->column, value, p);
        event->is_odd |= key && !keys;
        if (*(p = skip_space(p)) != ',') return *p == '}' ? p + 1 : NULL;
    }
}

static Cursor scan_array(Event *event, Cursor p, int depth) {
    if (*(p = skip_space(p + 1)) == ']') return p + 1;
    for (;; p = skip_space(p + 1)) {
        if (!(p = scan_value(event, p, depth + 1))) return NULL;
        if (*(p = skip_space(p)) != ',') return *p == ']' ? p + 1 : NULL;
    }
}

static inline Cursor scan_value(Event *event, Cursor p, int depth) {
    bool has_escape = false;
    switch (*p) {
        case '"': return skip_string(p, event->end, &has_escape);
        case '{': return depth < MAX_DEPTH ? scan_object(event, p, depth, NULL) : NULL;
        case '[': return depth < MAX_DEPTH ? scan_array(event, p, depth) : NULL;
        case 't': return skip_word(p, "true");
        case 'f': return skip_word(p, "false");
        case 'n': return skip_word(p, "null");
        default: return skip_number(p);
    }
}

static uint64_t hash_of(Cursor text, size_t size) {
    uint64_t hash = size, word;
    for (; size >= 8; text += 8, size -= 8) {
        memcpy(&word, text, 8);
        hash = ((hash << 23 | hash >> 41) ^ word) * 0x9E3779B97F4A7C15;
    }
    while (size--) hash = (hash ^ *text++) * 0x9E3779B97F4A7C15;
    return hash;
}

/* The number of a template that lies just past the chunk's text. If it is new, the text grows to hold it. */
static int64_t intern(Chunk *chunk, const Template *fresh) {
    Cursor text = chunk->text + fresh->start;
    uint64_t hash = hash_of(text, (size_t)fresh->size) >> 32; /* its best bits */
    for (int probe = 0; probe < MAX_PROBES; probe++) {
        int32_t *slot = &chunk->slots[(hash + (uint64_t)probe) & (uint64_t)(chunk->slot_count - 1)];
        if (!*slot) {
            *slot = (int32_t)chunk->template_count + 1;
            break;
        }
        const Template *known = &chunk->templates[*slot - 1];
        if (known->size == fresh->size && !memcmp(chunk->text + known->start, text, (size_t)fresh->size)) return *slot - 1;
    }
    chunk->templates[chunk->template_count] = *fresh;
    chunk->text_size += fresh->size + 1;
    return chunk->template_count++;
}

static void add_row(Chunk *chunk, const int64_t *row) {
    for (int column = 0; column < COLUMNS; column++)
        if (!(chunk->unwritten >> column & 1)) chunk->rows[column * chunk->row_capacity + chunk->row_count] = row[column];
    chunk->templates[row[TEMPLATE]].last_row = (int32_t)chunk->row_count++;
}

/* Adds the event that lies from `from` to `to`. False if the chunk has no room. */
static bool add(Chunk *chunk, const Event *event, Cursor from, Cursor to) {
    if (chunk->row_count >= chunk->row_capacity || to - from >= chunk->text_capacity - chunk->text_size) return false;
    Template fresh = {.start = (int32_t)chunk->text_size, .last_row = (int32_t)chunk->row_count};
    int64_t row[COLUMNS] = {0};
    uint8_t *start = chunk->text + fresh.start, *out = start;
    for (int i = 0; i < event->hole_count && !event->is_odd; i++) { /* no number is shorter than its 0 */
        int column = event->holes[i].column;
        memcpy(out, from, (size_t)(event->holes[i].from - from));
        out += event->holes[i].from - from;
        fresh.holes[i].offset = (int32_t)(out - start);
        fresh.holes[fresh.hole_count++].column = column;
        *out++ = '0';
        row[column] = event->row[column];
        from = event->holes[i].to;
    }
    memcpy(out, from, (size_t)(to - from));
    out += to - from;
    *out = ',';
    fresh.size = (int32_t)(out - start);
    row[TEMPLATE] = intern(chunk, &fresh);
    chunk->like_row = chunk->templates[row[TEMPLATE]].last_row + 1;
    add_row(chunk, row);
    return true;
}

static Cursor skip_same(Cursor p, Cursor end, Cursor text, int32_t size) {
    return end - p >= size && !memcmp(p, text, (size_t)size) ? p + size : NULL;
}

/* Fills `row` if the text is the expected template with plain numbers in its holes, and so as valid as that was. */
static Cursor scan_expected(const Chunk *chunk, Cursor p, Cursor end, int64_t *row) {
    if (chunk->like_row >= chunk->row_count || chunk->row_count >= chunk->row_capacity) return NULL;
    row[TEMPLATE] = chunk->rows[TEMPLATE * chunk->row_capacity + chunk->like_row];
    const Template *expected = &chunk->templates[row[TEMPLATE]];
    Cursor text = chunk->text + expected->start;
    int32_t done = 0;
    for (int i = 0; i < expected->hole_count; done = expected->holes[i++].offset + 1) {
        int column = expected->holes[i].column;
        Cursor number = skip_same(p, end, text + done, expected->holes[i].offset - done);
        if (!number || !(p = read_number(number, column, &row[column]))) return NULL;
    }
    return skip_same(p, end, text + done, expected->size - done);
}

static bool ends_an_event(Cursor p) { return p && (*(p = skip_space(p)) == ',' || *p == ']'); }

/* Adds the events at the start of a part of their list, and returns the offset just past the last that it added.
 * It takes one only when it sees the comma or bracket after it. text[size] is a NUL. */
int64_t scan_events(Chunk *chunk, const uint8_t *text, int64_t size, bool follows_an_event) {
    for (Cursor done = text, to;; done = to, follows_an_event = true) {
        Cursor from = skip_space(done);
        if (follows_an_event) from = *from == ',' ? skip_space(from + 1) : NULL;
        if (!from || *from != '{') return done - text;
        int64_t row[COLUMNS] = {0};
        if (ends_an_event(to = scan_expected(chunk, from, text + size, row))) {
            chunk->like_row++;
            add_row(chunk, row);
            continue;
        }
        Event event = {.end = text + size};
        if (!ends_an_event(to = scan_object(&event, from, 0, EVENT_KEYS)) || !add(chunk, &event, from, to))
            return done - text;
    }
}

/* Adds one value that the caller knows to be valid, whatever it holds. False if the chunk has no room. */
bool add_event(Chunk *chunk, const uint8_t *text, int64_t size) {
    Event event = {.end = text + size};
    Cursor to = *text == '{' ? scan_object(&event, text, 0, EVENT_KEYS) : NULL;
    event.is_odd |= !to;
    return add(chunk, &event, text, text + size);
}
