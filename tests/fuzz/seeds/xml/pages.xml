<?xml version="1.0" encoding="UTF-8"?>
<all><row id="1"><v>café &amp; co</v></row></all>
<?xml version="1.0"?><all/><all><row id="2"><v>b</v></row></all>
<!-- end -->