"""`python -m tanul` is the same as `tanul`."""

from tanul.cli import main

if __name__ == "__main__":
    main()
