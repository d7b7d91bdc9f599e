from sessgnn.cli import main

main()
