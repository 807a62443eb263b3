from crowdbayes.cli import main

main()
