"""`python -m cudaguard` is the `cudaguard` command."""

from cudaguard._launcher import main

if __name__ == "__main__":
    main()
