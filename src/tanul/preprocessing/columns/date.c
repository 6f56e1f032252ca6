/* A number of up to four digits. Gives how many there were, or 0 if there were more. */
static int digits_at(const char **at, long *number) {
  int count = 0;
  for (*number = 0; count < 4 && **at >= '0' && **at <= '9'; count++) *number = *number * 10 + *(*at)++ - '0';
  return **at >= '0' && **at <= '9' ? 0 : count;
}

/* The seconds in 14:30, 14:30:05.5 or the like. A time zone is passed over, as in training. */
static int parse_time(const char *at, double *seconds) {
  long hour, minute, second = 0;
  if (!digits_at(&at, &hour) || *at++ != ':' || digits_at(&at, &minute) != 2) return 0;
  if (*at == ':' && (at++, digits_at(&at, &second) != 2)) return 0;
  *seconds = 3600.0 * hour + 60.0 * minute + second;
  if (*at == '.')
    for (double unit = 0.1; *++at >= '0' && *at <= '9'; unit /= 10) *seconds += unit * (*at - '0');
  if (*at == '+' || *at == '-') at += strspn(at + 1, "0123456789:") + 1;
  return hour <= 24 && minute < 60 && second <= 60 && (!*at || !strcmp(at, "Z"));
}

/* 2024-03-31, or 31/03/2024 if training settled the `order`, with or without a time. */
static int parse_date(const char *at, char order, double *days) {
  static const int month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  long parts[3] = {0, 0, 1}, year, month, day;
  int sizes[3] = {0, 0, 0}, leap;
  double seconds = 0;
  for (int k = 0; k < 3 && !(k == 2 && sizes[0] == 4 && !*at); k++) { /* 2024-03 is its first day */
    if (!(sizes[k] = digits_at(&at, &parts[k]))) return 0;
    at += strspn(at, k < 2 ? "-/. " : ". T");
  }
  if (sizes[0] != 4 && (sizes[2] != 4 || !order)) return 0;
  year = parts[sizes[0] == 4 ? 0 : 2];
  month = parts[sizes[0] != 4 && order == 'm' ? 0 : 1];
  day = parts[sizes[0] == 4 ? 2 : order == 'm' ? 1 : 0];
  leap = year % 4 == 0 && (year % 100 || year % 400 == 0);
  if (!year || month < 1 || month > 12 || day < 1 || day > month_days[month - 1] + (leap && month == 2)) return 0;
  if (*at && !parse_time(at, &seconds)) return 0;
  for (int k = 1; k < month; k++) day += month_days[k - 1] + (leap && k == 2);
  year--;
  day += 365 * year + year / 4 - year / 100 + year / 400 - 719163; /* 1970-01-01 is that day */
  *days = day + seconds / 86400;
  return 1;
}
