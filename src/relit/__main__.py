"""`python -m relit`."""

from relit.cli import main

if __name__ == "__main__":
    main()
