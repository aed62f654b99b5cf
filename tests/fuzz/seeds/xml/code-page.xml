<?xml version="1.0" encoding="windows-1252"?>
<all><row id="1"><v>café &amp; co</v></row><row id="2"><v>b</v></row></all>
