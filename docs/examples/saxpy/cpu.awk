# The same sum as saxpy.h describes, in a language that every machine has.
BEGIN {
  for (i = 0; i < ARGV[1] + 0; i++) sum += (ARGV[2] * (i % 17) + i % 5) * (i % 3 + 1)
  printf "%.0f\n", sum
}
