# Your own click log. See docs/own-data.md.
source: file
name: file
path: null # A file, a folder, a pattern such as logs/*.csv, or a list of those.
valid_path: null # Given validation and test files replace the split by time.
test_path: null

format: auto # By the file's name; or table, parquet, jsonl, workbook, lines, pickles.
encoding: utf-8
separator: null # Found among , ; tab and |
columns: null # The names, for a file with no header.

# null looks for a usual name, and false uses no such column.
session_col: null
user_col: null # Used if there is no session column.
item_col: null
time_col: null
order_col: null # Orders clicks that have the same time, or none.
event_col: null
events: null # The event types to keep, such as [view]. null keeps all.

time_unit: null # For numbers: s, ms, us, ns or spreadsheet. null tells it from their size.
time_format: null # For text: a strftime format. null tries the usual ones.
day_first: null # For dates such as 03/04/2024.
newest_first: null # Whether rows that tie in time run backwards. null tells it from the others.
session_gap_minutes: 30 # A longer pause starts a user's next session.

# Checks to switch off: repeated_header, placeholder, id_spelling, odd_time, duplicate, shared_id, bot.
keep: null
max_odd_times: 0.01 # A log with a larger share of unreadable or far-off times is refused.

procedure: strict # strict lets nothing after the cut-off shape training; papers filters first.
min_item_count: 1
min_session_length: 2
test_days: null # null tests on the latest tenth of the sessions, and 0 on nothing.
train_share: 1.0 # Keep only this latest share of the training examples.
drop_unknown_test_items: null # null: only with procedure=papers. Otherwise they count as misses.
windows: 1 # Cut the log into so many periods of equal length, each with its own split.
window: null # Which of them, from 0.

items_path: null # A table with a row for each item. Those with no click can then be recommended.
item_features: null # Its columns, else the log's, such as [category,price,title:text].
text_model: sentence-transformers/all-MiniLM-L6-v2
click_features: null # Any of [event,gap].
target_events: null # The event types to predict, or all. null: the commonest.

cache: true
cache_dir: null # Default: prepared/ in your cache folder.
root: null
