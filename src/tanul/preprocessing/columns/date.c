/* A number of up to four digits. Gives how many there were, or 0 if there were more. */
static int digits_at(const char **at, long *number) {
  int count = 0;
  for (*number = 0; count < 4 && **at >= '0' && **at <= '9'; count++) *number = *number * 10 + *(*at)++ - '0';
  return **at >= '0' && **at <= '9' ? 0 : count;
}

static int is_letter(char c) { return lower(c) >= 'a' && lower(c) <= 'z'; }

/* Passes over a word that is `word`, or at least `fewest` of its first letters. */
static int word_at(const char **at, const char *word, size_t fewest) {
  size_t n = 0;
  while (word[n] && lower((*at)[n]) == lower(word[n])) n++;
  if (n < fewest || is_letter((*at)[n])) return 0;
  return *at += n, 1;
}

/* The hours by which Z, EST, +02:00 or GMT+2 is ahead of UTC. They stay NAN if none is written. */
static int parse_zone(const char *at, double *hours) {
  long hour, minute = 0;
  int size;
  char sign;
  at += *at == ' ';
  for (unsigned k = 0; k < sizeof zones / sizeof *zones && isnan(*hours); k++)
    if (word_at(&at, zones[k].name, strlen(zones[k].name))) *hours = zones[k].hours;
  at += *at == ' ';
  if (!*at) return 1;
  if (((sign = *at++) != '+' && sign != '-') || !(size = digits_at(&at, &hour))) return 0;
  if (size > 2) minute = hour % 100, hour /= 100;
  else if (*at == ':' && (at++, digits_at(&at, &minute) != 2)) return 0;
  *hours = (sign == '-' ? -1 : 1) * (hour + minute / 60.0);
  return !*at;
}

/* The seconds in 14:30, 2:30:05.5 PM or the like, and any zone after them. */
static int parse_time(const char *at, double *seconds, double *zone) {
  long hour, minute, second = 0;
  if (!digits_at(&at, &hour) || *at++ != ':' || digits_at(&at, &minute) != 2) return 0;
  if (*at == ':' && (at++, digits_at(&at, &second) != 2)) return 0;
  if (*at == '.' || *at == ',')
    for (double unit = 0.1; *++at >= '0' && *at <= '9'; unit /= 10) *seconds += unit * (*at - '0');
  at += *at == ' ';
  if (word_at(&at, "am", 2)) hour %= 12;
  else if (word_at(&at, "pm", 2)) hour = hour % 12 + 12;
  *seconds += 3600.0 * hour + 60.0 * minute + second;
  return hour <= 24 && minute < 60 && second <= 60 && parse_zone(at, zone);
}

/* A number, with its count of digits; or a month's name or a quarter, with -1. */
static int part_at(const char **at, long *number) {
  if (lower(**at) == 'q' && (*at)[1] >= '1' && (*at)[1] <= '4') return *number = 3 * ((*at)[1] - '1') + 1, *at += 2, -1;
  for (*number = 1; *number <= 12; ++*number)
    if (word_at(at, months[*number - 1], 3)) return -1;
  return digits_at(at, number);
}

static int to_days(long year, long month, long day, double *days) {
  static const int month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  const int leap = year % 4 == 0 && (year % 100 || year % 400 == 0);
  if (!year || month < 1 || month > 12 || day < 1 || day > month_days[month - 1] + (leap && month == 2)) return 0;
  for (int k = 1; k < month; k++) day += month_days[k - 1] + (leap && k == 2);
  year--;
  *days = day + 365 * year + year / 4 - year / 100 + year / 400 - 719163; /* 1970-01-01 is that day */
  return 1;
}

/* 2024-03-31, 31 Mar 2024, Mar-24, or 31/03/24 if training settled the `order`; with or without a time. */
static int parse_date(const char *at, char order, long first_year, double *days, double *zone) {
  long parts[3] = {0, 0, 1};
  int sizes[3] = {0, 0, 1}, count = 0, y, m;
  double seconds = 0;
  for (; count < 3 && *at; count++) {
    if (!(sizes[count] = part_at(&at, &parts[count]))) return 0;
    at += strspn(at, count < 2 ? "-/.,' " : "., T:");
  }
  if (count == 2) y = sizes[0] != 4, m = !y; /* a month is its first day */
  else if (sizes[0] == 4 || (order == 'y' && sizes[0] == 2 && sizes[1] > 0 && sizes[2] == 2)) y = 0, m = 1;
  else if (sizes[0] < 0 || sizes[1] < 0) y = 2, m = sizes[1] < 0;
  else if (order == 'd' || order == 'm') y = 2, m = order == 'd';
  else return 0;
  if (count < 2 || (sizes[y] != 4 && (sizes[y] != 2 || (count == 2 && sizes[m] > 0)))) return 0;
  if (sizes[y] == 2) parts[y] = first_year + (parts[y] + 10000 - first_year) % 100;
  if (!to_days(parts[y], parts[m], parts[3 - y - m], days) || (*at && !parse_time(at, &seconds, zone))) return 0;
  *days += seconds / 86400;
  return 1;
}
