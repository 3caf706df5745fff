/* The host's side of a case: "PROGRAM N A" prints a weighted sum of a*x + y. All values are exact in a float. */
#include <stdio.h>
#include <stdlib.h>

static void saxpy(int n, float a, const float *x, float *y);

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s N A\n", argv[0]);
    return 2;
  }
  int n = atoi(argv[1]);
  float *x = (float *)malloc(n * sizeof(float));
  float *y = (float *)malloc(n * sizeof(float));
  for (int i = 0; i < n; i++) {
    x[i] = (float)(i % 17);
    y[i] = (float)(i % 5);
  }
  saxpy(n, (float)atof(argv[2]), x, y);
  double sum = 0;
  for (int i = 0; i < n; i++) sum += (double)y[i] * (i % 3 + 1);
  printf("%.0f\n", sum);
  return 0;
}
