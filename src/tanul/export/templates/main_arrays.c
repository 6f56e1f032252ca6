{% set step = inputs // bundle.input_shape[0] %}
/* Each row holds one sample's numbers. A first row without any number is a header. */
int main(int argc, char **argv) {
  double number = 0;
  int more, is_header = 1;
  open_source(argc, argv);
  more = read_row();
  for (long k = 0; more && k < cell_count; k++)
    if (parse_number(cells[k], '.', &number)) is_header = 0;
  if (more && is_header) more = read_row();
  print_headings();
  for (; more; more = read_row()) {
    while (!*cells[cell_count - 1]) cell_count--;
{% if bundle.has_lengths %}
    if (cell_count > {{ inputs }} || cell_count % {{ step }})
      fail("A row must hold up to {{ bundle.input_shape[0] }} steps of {{ step }} each", 0, 0);
{% else %}
    if (cell_count != {{ inputs }}) fail("A row must hold as many numbers as the input, {{ inputs }}", 0, 0);
{% endif %}
    for (long k = 0; k < cell_count; k++) {
      if (!parse_number(cells[k], '.', &number) || fabs(number) > 3.4e38)
        fail("Expected a plain number, not", cells[k], 0);
{% if bundle.architecture.item_count %}
      if (number < 0 || number >= {{ bundle.architecture.item_count }} || number != floor(number))
        fail("Expected a whole number below {{ bundle.architecture.item_count }}, not", cells[k], 0);
{% endif %}
      input[k] = ({{ in_kind }})number;
    }
    print_answer({{ "cell_count / " ~ step if bundle.has_lengths else "" }});
  }
  finish();
  return 0;
}
