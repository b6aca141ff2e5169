from django.contrib.auth import views
from django.urls import path

urlpatterns = [
    path("auth/sign-in/", views.LoginView.as_view(template_name="admin/login.html"), name="sign_in"),
    path("auth/sign-out/", views.LogoutView.as_view(), name="sign_out"),
]
