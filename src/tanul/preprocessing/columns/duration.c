/* 1h 30m, 2 days or PT1H30M. Gives the text that follows, such as a clock's. */
static const char *parse_units(const char *at, double *seconds) {
  static const char *const words[] = {"days", "hours", "hrs", "minutes", "mins", "seconds", "secs"};
  static const double sizes[] = {86400, 3600, 3600, 60, 60, 1, 1};
  for (at += lower(*at) == 'p';;) {
    char *end;
    const char *const start = at + (lower(*at) == 't');
    const double count = strtod(start, &end);
    size_t k = 0, n = 0;
    if (end == start || *start < '0' || *start > '9') return at;
    for (end += *end == ' '; k < 7; k++) {
      for (n = 0; words[k][n] && lower(end[n]) == words[k][n];) n++;
      if (n && (lower(end[n]) < 'a' || lower(end[n]) > 'z' || (n == 1 && lower(end[n]) == 't'))) break;
    }
    if (k == 7) return at;
    *seconds += count * sizes[k];
    at = end + n + strspn(end + n, ", +");
  }
}

/* 14:35, 1:02:03.5, 2:35 PM, such units or plain seconds. With the `custom` m, 14:35 is minutes. */
static int parse_duration(const char *text, char custom, double *seconds) {
  const double sign = *text == '-' ? -1 : 1;
  const char *const start = text + (*text == '-'), *at;
  double time = 0, units = 0;
  int hours, minutes, second = -1, used = 0, more = 0;
  if (parse_number(text, '.', seconds)) return 1;
  at = parse_units(start, &units);
  if (!*at) return *seconds = sign * units, at > start + 1;
  if (sscanf(at, "%5d%*1[:.]%2d%n%*1[:.]%2d%n", &hours, &minutes, &used, &second, &more) < 2) return 0;
  if (second >= 0 && at[used] != at[used - 3]) second = -1; /* a fraction, as in 1:23.45 */
  at += second < 0 ? used : more;
  if (*at == '.' || *at == ',')
    for (double unit = 0.1; *++at >= '0' && *at <= '9'; unit /= 10) time += unit * (*at - '0');
  at += *at == ' ';
  if (lower(*at) == 'a' || lower(*at) == 'p') hours = hours % 12 + 12 * (lower(*at++) == 'p'), at += strspn(at, ".mM");
  time += second < 0 && custom ? 60.0 * hours + minutes : 3600.0 * hours + 60.0 * minutes + (second < 0 ? 0 : second);
  *seconds = sign * units + (units ? time : sign * time); /* -1 days +23:00:00 */
  return !*at && hours >= 0 && minutes >= 0 && minutes < 60 && second < 60;
}
